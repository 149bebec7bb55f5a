# Any OpenAI-compatible server. As it stands, a llama-server on its usual port.
_target_: evenhand.models.served.ServedModel
name: local                        # the server's name for the model
base_url: http://127.0.0.1:8080/v1
label: null
revision: null                     # name one, and replies are reused across runs
api_key_env: null                  # the environment variable that holds the key
logprobs: true
images: true
concurrency: 8
retries: 5
timeout: 120
check_length: true                 # stop if the server cuts a prompt
max_requests: null
answer_tokens: 16                  # read when there are no log-probabilities
extra_body:
  cache_prompt: false              # llama.cpp repeats itself only so; vLLM ignores it
  chat_template_kwargs: {enable_thinking: false}
