name: q5_k_m
