import json
import runpy
import socket
import tempfile
import threading
from http.client import HTTPConnection
from pathlib import Path

import pytest
import uvicorn

from labelsieve import Sieve, save_model

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_notebook_runs_from_a_raw_table_to_a_tagger(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    made = {}
    for cell in json.loads((EXAMPLES / "tickets.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), made)
    assert (made["cleaned"] == made["truth"]).mean(axis=None) > 0.97
    assert set(made["tags"]) == {"delivery", "refund"}
    assert not made["gate"].passed


@pytest.fixture(scope="module")
def post(topics, tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "tagger.lsv"
    save_model(Sieve(random_state=0).fit(topics(300).table), path)
    app = runpy.run_path(EXAMPLES / "serve_tagger.py")["make_app"](path)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()

        def post(body):
            connection = HTTPConnection(*address, timeout=60)
            connection.request("POST", "/tag", body)
            with connection.getresponse() as response:
                return response.status, json.load(response)

        yield post
        server.should_exit = True
        thread.join()


def test_the_service_tags_one_item_or_several(post):
    status, one = post('"t2w1 t2w5 t2w7"')
    assert (status, list(one)) == (200, ["t2"])
    several = post('[{"text": "t2w1 t2w5 t2w7"}, "t4w0 t4w1 t4w2"]')[1]
    assert [list(own) for own in several] == [["t2"], ["t4"]]


@pytest.mark.parametrize("body", ["{", "7", "null", '{"title": "a"}', "[[1]]"])
def test_the_service_refuses_what_is_no_item(post, body):
    status, answer = post(body)
    assert status == 400
    assert answer["error"]
