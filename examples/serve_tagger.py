"""A web service around a model file: serve_tagger.py MODEL [PORT].

POST a text, an object of the model's columns, or a list of either to /tag, as JSON. It has no
sign-in and no limit on requests, so put it behind your own gateway.
"""

import sys

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from labelsieve import load_model


def make_app(path):
    model = load_model(path)

    async def tag(request):
        try:
            return JSONResponse(await run_in_threadpool(model.tag, await request.json()))
        except ValueError as error:  # Bad JSON, or labelsieve's InputError.
            return JSONResponse({"error": str(error)}, 400)

    return Starlette(routes=[Route("/tag", tag, methods=["POST"])])


if __name__ == "__main__":
    uvicorn.run(make_app(sys.argv[1]), port=int(sys.argv[2]) if sys.argv[2:] else 8000)
