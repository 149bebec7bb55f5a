name: q4_0
