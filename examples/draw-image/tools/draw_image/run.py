"""Draws an image with an OpenAI-style images endpoint. The arguments are JSON on standard input."""

import base64
import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen


def draw(server: str, prompt: str, size: str | None) -> bytes:
    fields = {"prompt": prompt, "size": size, "model": os.environ.get("IMAGES_MODEL")}
    body = json.dumps({name: value for name, value in fields.items() if value}).encode()
    request = Request(
        f"{server.rstrip('/')}/images/generations", body, {"Content-Type": "application/json"}
    )
    if key := os.environ.get("IMAGES_KEY"):
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    # urlopen finds the sandbox's proxy in the usual variables.
    with urlopen(request) as response:
        image = json.load(response)["data"][0]
    if image.get("b64_json"):
        return base64.b64decode(image["b64_json"])
    with urlopen(image["url"]) as response:
        return response.read()


def main() -> None:
    arguments = json.load(sys.stdin)
    server = os.environ.get("IMAGES_URL")
    if not server:
        sys.exit("IMAGES_URL is not set. Tell the user that drawing is not configured.")
    try:
        image = draw(server, arguments["prompt"], arguments.get("size"))
    except HTTPError as error:
        sys.exit(f"The server answered {error.code}: {error.read(1000).decode(errors='replace')}")
    except URLError as error:
        sys.exit(f"The server cannot be reached: {error.reason}")
    except (LookupError, ValueError):
        sys.exit("The server's answer holds no image.")
    path = Path(arguments["path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(image)
    print(f"Saved {path} ({len(image)} bytes).")


main()
