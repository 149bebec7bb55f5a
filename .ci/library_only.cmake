# The tests need llama.cpp's library, and not the helpers of its programs.
set(LLAMA_BUILD_COMMON OFF)
