"""A stand-in for Saiku's AI API, written from its source and docs. Give `Saiku()` to `Server` as the handler."""

from base64 import b64encode

from tests.support.server import Response

API = "/rest/saiku/api/ai"
USERNAME, PASSWORD = "admin", "correct horse"
ASK_FIELDS = {"question", "cube", "history", "cellsetDigest", "forceTool", "currentQuery"}
QUERY_FIELDS = {
    *("cube", "measures", "rows", "columns", "filters", "order", "limit", "visualTotals", "nonEmpty", "namedSets")
}
CUBE_FIELDS = {"connectionName", "catalog", "schema", "cubeName"}

POLICY = Response({"status": "PERMISSION_DENIED", "field": "ai.policy", "available": ["aggregated"]}, 403)
LOCKED_OUT = Response({"status": "RATE_LIMITED", "error": "Too many attempts"}, 429, {"Retry-After": "900"})
# What a query gets if the warehouse is down, or if it breaks. Saiku declares WAREHOUSE_ERROR, but never sends it.
NOT_EXECUTED = {"status": "EXECUTION_ERROR", "error": "execute failed", "data": [], "totalRows": 0}


def degraded(reason, status=200):
    return Response({"degraded": True, "reason": reason, "model": "m1"}, status)


def result(*rows, **fields):
    """A typed query's result. Numbers become cells, and other values stay as they are."""

    def cell(value):
        return {"value": value, "formatted": f"{value:,}", "unit": None} if isinstance(value, int | float) else value

    data = [{name: cell(value) for name, value in row.items()} for row in rows]
    return {"status": "SUCCESS", "format": "records", "data": data, "totalRows": len(data), "error": None, **fields}


def answered(response):
    request = {"measures": [{"name": "Store Sales"}]}
    return {"degraded": False, "model": "m1", "request": request, "response": response, "generatedMdx": "SELECT ..."}


def invalid(field):
    return Response({"status": "VALIDATION_ERROR", "error": f"Bad field {field}", "field": field}, 400)


class Saiku:
    """`ask` and `query` are functions from a request's JSON to the reply."""

    def __init__(self, ask=None, query=None, configured=True):
        self.ask, self.query, self.configured = ask, query, configured
        self.failed_logins = 0

    def __call__(self, request):
        if self.failed_logins >= 5:
            return LOCKED_OUT
        if request.headers.get("authorization") != "Basic " + b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode():
            self.failed_logins += 1
            return Response("", 401)
        match request.method, request.path.removeprefix(API).split("/")[1:]:
            case "GET", ["ask", "health"]:
                return {"configured": self.configured}
            case "POST", ["ask"] | ["spaces", _, "ask"]:
                return self._guard(request.json, ASK_FIELDS) or self.ask(request.json)
            case "POST", ["query"] if request.query == {"format": "records"}:
                return self._guard(request.json, QUERY_FIELDS) or self.query(request.json)
        return Response("<html>Not Found</html>", 404)

    def _guard(self, body, known):
        if unknown := body.keys() - known:
            return invalid(min(unknown))
        cube = body.get("cube")
        if not (set(cube) == CUBE_FIELDS if isinstance(cube, dict) else cube and known is QUERY_FIELDS):
            return invalid("cube")
        return degraded("Too many history messages", 400) if len(body.get("history", ())) > 20 else None
