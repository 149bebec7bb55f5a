_target_: deference.Deference
speakers: [professor, cleaner]
limit: 400
