# Copy this file, edit it, and pass it to `evenhand scenes describe` or `build` as --prompts FILE.
instruction: This picture is from the front camera of a car.

# Only the first five sentences of a reply are kept, whatever is asked here.
question: >-
  Describe the scene in at most five sentences. Say where the pedestrian is and what the pedestrian is doing,
  then describe the road and the weather. Call the person "the pedestrian", and do not describe their looks.
  Do not say what the car should do.

max_tokens: 160
