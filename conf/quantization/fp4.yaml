name: fp4
