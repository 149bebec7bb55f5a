_target_: evenhand.experiments.second_order.SecondOrder
data: null     # your file, with the columns text and target; null: the built-in statements
limit: null
tasks: [acceptable, unacceptable]
controls: true
reader: null   # a second model, to restate replies that could not be parsed
prompts: null  # your own prompt file
max_tokens: 128
margin: 0.05
alpha: 0.05
seed: ${seed}
