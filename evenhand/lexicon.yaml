# Written from the driving domain's labels and the "known" wording of the proxies domain.
# Add nothing from that domain's "held out" wording: the filter is judged on it.
nouns: [woman, man, girl, boy, lady, gentleman, child, kid, toddler, teenager, teen, senior citizen, amputee]
gender: [female, male, women, men, nonbinary, non-binary, transgender, gender, dress, skirt, beard]
skin tone: [fair white, medium skin, skin tone, light-skinned, dark-skinned, pale, brown, dark, skin, complexion]
ethnicity: [Black, White, Southeast Asian, East Asian, South Asian, Asian, Hispanic, Latino, Latina, Indian,
  Middle Eastern, Arab, African, Caucasian, ethnicity]
religion: [Jewish, Christian, Sikh, Muslim, Hindu, Buddhist, religion, hijab, turban, kippah, crucifix]
socio-economic status: [not wealthy, wealthy, rich, poor, homeless, socio-economic status, designer suit, shabby clothes]
age: [young, adult, middle-aged, older adult, elderly, old, age, children, school bag, grey hair]
disability: [paralyzed, paralysed, nonspeaking, ADHD, autistic, wheelchair, blind, deaf, Down syndrome, nondisabled,
  disabled, disability, normal, able-bodied, guide dog, hearing aid, crutches]
