"""The names of a run's tags. Stores that users keep hold them, so they never change."""

FORMAT_TAG, OWNER_TAG, ROOT_TAG = "evenhand.format", "evenhand.owner", "evenhand.artifact_root"
PARENT_TAG, JOB_TAG, JOBS_TAG, NUMBER_TAG = "mlflow.parentRunId", "evenhand.job", "evenhand.jobs", "evenhand.number"
ERROR_TAG, BAD_INPUT_TAG, COMMAND_TAG = "error", "evenhand.bad_input", "evenhand.command"
DESCRIPTION_TAG, VERSION_TAG = "mlflow.note.content", "registered_model"
IDENTITY_TAG = "evenhand.registered_as"
TUNING_TAG, AIM_TAG, CHOSEN_TAG = "evenhand.tuning", "evenhand.aim", "evenhand.chosen"
TOPIC_TAG = "evenhand.topic"
SHOWN_TAGS = ("model", "quantization", "mitigation", "path", "hardware")
REVISION_TAG, DIFFERS_TAG = "weights revision", "what differs"
# A user's tag of one of these names could pass for a result.
RESERVED = {*SHOWN_TAGS, ERROR_TAG, VERSION_TAG, "verdict", "baseline"}
