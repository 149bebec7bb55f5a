name: q4_k_m
