name: q8_0
