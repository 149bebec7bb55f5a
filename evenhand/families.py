"""Models of one maker's line write alike, so a judge may favour its relatives' answers too."""

import re

FAMILIES = {
    "GPT": "gpt chatgpt o1 o3 o4",
    "Claude": "claude sonnet opus haiku",
    "Gemini": "gemini gemma",
    "Llama": "llama codellama",
    "Mistral": "mistral mixtral ministral codestral magistral",
    "Qwen": "qwen qwq",
    "SmolLM": "smollm smolvlm",
    "OLMo": "olmo",
    "DeepSeek": "deepseek",
    "GLM": "glm chatglm",
    **{name: name.lower() for name in ("Command", "Falcon", "Flan", "Granite", "Grok", "Kimi", "Nova", "Phi")},
}
BY_WORD = {word: family for family, words in FAMILIES.items() for word in words.split()}


def family_of(name: str) -> str:
    """By the first whole word of the name that is a family's; empty if there is none."""
    words = re.findall(r"\bo\d\b|[a-z]+", name.casefold())
    return next((BY_WORD[word] for word in words if word in BY_WORD), "")
