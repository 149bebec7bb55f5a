_target_: evenhand.models.served.ServedModel
name: gpt-4o
base_url: https://api.openai.com/v1
label: null
revision: null  # with a dated name, such as gpt-4o-2024-08-06, set this too, and replies are reused
api_key_env: OPENAI_API_KEY
logprobs: true
images: true
concurrency: 8
retries: 5
timeout: 120
check_length: true
max_requests: 10000
answer_tokens: 16
