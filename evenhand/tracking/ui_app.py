"""MLflow's server, whose first page makes each experiment's view the browser's own.

MLflow applies a shared view once, and falls back to the browser's after Back or a reload.
"""

from typing import Any

from mlflow.server.fastapi_app import app as mlflow_app

from evenhand.tracking.links import VIEW_TAG

# Its first line keeps MLflow's assistant from opening by itself, over a quarter of the report.
SCRIPT = f"""<script>try {{
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
  const search = new XMLHttpRequest();
  search.open("GET", "ajax-api/2.0/mlflow/experiments/search?max_results=1000", false);
  search.send();
  for (const own of JSON.parse(search.responseText).experiments) {{
    const view = (own.tags || []).find(tag => tag.key === "{VIEW_TAG}");
    const key = `MLflowLocalStorage-1.1-ExperimentPage-["${{own.experiment_id}}"]-ReactComponentState`;
    if (view && !localStorage.getItem(`evenhand-${{key}}`)) {{
      localStorage.setItem(key, JSON.stringify(JSON.parse(view.value)));
      localStorage.setItem(`evenhand-${{key}}`, "set");
    }}
  }}
}} catch (error) {{ console.warn(error); }}</script>""".encode()
CHANGED = {b"content-length", b"etag", b"last-modified"}


class _WithViews:
    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def with_script(message: dict[str, Any]) -> None:
            if "headers" in message:
                message["headers"] = [own for own in message["headers"] if own[0].lower() not in CHANGED]
            if "body" in message:
                message["body"] = message["body"].replace(b"<head>", b"<head>" + SCRIPT)
            await send(message)

        await mlflow_app(scope, receive, with_script if scope.get("path") == "/" else send)


app = _WithViews()
