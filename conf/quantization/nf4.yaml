name: nf4
