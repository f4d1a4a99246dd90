import json
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode

import jsonschema
import pytest
from libretranslatepy import LibreTranslateAPI
from support.serving import build_request_bytes

import gigr
from gigr.adequacy.alignment import Link
from gigr.serving.responses import escape_html
from gigr.translation.results import Result, Translation

RICE_LINE, TEA_LINE = "IX-3P SEE RICE", "IX-1P NOT-WANT TEA"
RECORDS = [{"signs": [{"TEA": 1}]}, {"nbest": [{"glosses": TEA_LINE, "score": 0}]}, {"signs": [5]}]
FORM_CONTENT_TYPE = "application/x-www-form-urlencoded"
MULTIPART_BODY = (
    '--b\r\nContent-Disposition: form-data; name="q"\r\n\r\nIX-3P SEE RÍCE\r\n--b--\r\n'
)


def test_libretranslate_client_is_compatible(client, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    libretranslate = LibreTranslateAPI(client.url, api_key="any")
    source, target = (language["code"] for language in libretranslate.languages())
    assert libretranslate.translate(RICE_LINE, source, target) == "They see rice."
    assert libretranslate.translate(TEA_LINE, "auto", "en") == "I do not want tea."
    with pytest.raises(HTTPError, match="400"):
        libretranslate.translate(RICE_LINE, target, source)


def test_response_shape_matches_shape_of_q(client, translator):
    rice_result, tea_result = translator.results([RICE_LINE, TEA_LINE], 5)
    alternatives = [[text for text, _ in result.nbest[1:]] for result in (rice_result, tea_result)]
    assert all(alternatives)
    see_link = {"word": "see", "start": 5, "end": 8, "gloss": "SEE", "position": 1, "line": 1}
    links = [
        see_link,
        {**see_link, "word": "rice", "start": 9, "end": 13, "gloss": "RICE", "position": 2},
    ]
    base_response = {
        "translatedText": "They see rice.",
        "warnings": [],
        "confidence": rice_result.confidence,
        "alignment": links,
    }
    detected_language = {"confidence": 100, "language": "gloss"}
    assert client.post_json(q=RICE_LINE) == (200, base_response)
    body = client.post_json(q=RICE_LINE, source="auto", target="en", format="text", alternatives=4)[
        1
    ]
    assert body == base_response | {
        "alternatives": alternatives[0],
        "detectedLanguage": detected_language,
    }
    assert client.post_json(q=[RICE_LINE, "", TEA_LINE], source="auto", alternatives=4)[1] == {
        "translatedText": ["They see rice.", "", "I do not want tea."],
        "alternatives": [alternatives[0], [], alternatives[1]],
        "detectedLanguage": [detected_language] * 3,
        "warnings": [[], [], []],
        "confidence": [rice_result.confidence, 1, tea_result.confidence],
        "alignment": [links, [], [link._asdict() | {"line": 1} for link in tea_result.alignment]],
    }
    assert client.post_json(q=[]) == (200, {name: [] for name in base_response})


def test_multiline_text_has_one_confidence_and_global_offsets(client, translator):
    lines = ["IX-3P SEE fs-𐐀𐐁", "", TEA_LINE]
    body = client.post_json(q="\n".join(lines))[1]
    first_result, _, last_result = translator.results(lines)
    assert body["confidence"] == first_result.confidence * last_result.confidence < 1
    assert [
        (body["translatedText"][link["start"] : link["end"]], link["line"], link["position"])
        for link in body["alignment"]
    ] == [("see", 1, 1), ("𐐀𐐩", 1, 2), ("want", 3, 1), ("tea", 3, 2)]


def test_translate_selects_among_recogniser_alternatives(client, translator):
    signs = {"signs": [{"IX-3P": 0.9}, {"SEE": 1}, {"ZZZ": 0.5, "RICE": 0.4}]}
    nbest = {
        "id": "a",
        "nbest": [{"glosses": "IX-1P ZZZ TEA", "score": -1.1}, {"glosses": TEA_LINE, "score": -1}],
    }
    body = client.post_json(q=signs)[1]
    assert (body["translatedText"], body["glosses"]) == ("They see rice.", RICE_LINE)
    assert body["confidence"] < client.post_json(q=RICE_LINE)[1]["confidence"]
    lines = [signs, f" {RICE_LINE}", nbest, {"glosses": TEA_LINE}, {"signs": []}]
    body = client.post_json(q=lines, format="html")[1]
    assert body["glosses"] == [RICE_LINE, RICE_LINE, TEA_LINE, TEA_LINE, ""]
    assert body["confidence"] == [result.confidence for result in translator.results(lines)]


def test_caption_equals_stream_output(client, translator):
    glosses, stream = f"IX-3P SEE RÍCE . {TEA_LINE}".split(), translator.stream()
    bodies = [client.post_json("/caption", q=" ".join(glosses[:length]))[1] for length in range(8)]
    assert [body["text"] for body in bodies] == [
        "",
        *(stream.feed(gloss).text for gloss in glosses),
    ]
    assert bodies[-1]["text"] == "They see rice. I do not want"
    assert [warning["gloss"] for warning in bodies[-1]["warnings"]] == ["RÍCE"]


def test_lines_are_translated_separately(client, translator):
    body = client.post_json(q=f"{RICE_LINE}\r\n\nRYCE\n", alternatives=4)[1]
    assert body["translatedText"] == "They see rice.\n\nRyce\n"
    ((_, *alternatives),) = translator.nbest([RICE_LINE], 5)
    assert body["alternatives"] == [f"{text}\n\nRyce\n" for text, _ in alternatives] != []
    (warning,) = translator.results(["RYCE"])[0].warnings
    assert body["warnings"] == [
        {"kind": "unknown", "gloss": "RYCE", "message": warning.message, "known": "RICE", "line": 3}
    ]


@pytest.mark.parametrize(
    ("path", "body", "content_type"),
    [
        ("/translate", urlencode({"q": "IX-3P SEE RÍCE", "alternatives": 1}), FORM_CONTENT_TYPE),
        ("/translate", "q=IX-3P SEE RÍCE", FORM_CONTENT_TYPE),
        ("/translate", '{"q": "IX-3P SEE RÍCE"}', FORM_CONTENT_TYPE),
        ("/translate", '\ufeff{"q": "IX-3P SEE RÍCE"}', "application/json; charset=utf-8"),
        ("/translate", MULTIPART_BODY, "multipart/form-data; boundary=b"),
        ("/translate", MULTIPART_BODY, "multipart/form-data; charset=ISO-8859-1; boundary=b"),
        ("/translate?" + urlencode({"q": "IX-3P SEE RÍCE"}), "", FORM_CONTENT_TYPE),
    ],
)
def test_translate_accepts_every_request_encoding(client, path, body, content_type):
    _, response = client.send_request("POST", path, body.encode(), Content_Type=content_type)
    assert response["translatedText"] == "They see rice."
    assert [(warning["kind"], warning["gloss"]) for warning in response["warnings"]] == [
        ("respelled", "RÍCE")
    ]


@pytest.mark.parametrize(
    "upgrade_header", [b"Upgrade: h2c", b"upgrade:h2c", b"UPGRADE: websocket, h2c"]
)
def test_upgrade_header_is_ignored(client, upgrade_header):
    request_bytes = build_request_bytes({"q": RICE_LINE}).replace(
        b"\r\n", b"\r\nConnection: Upgrade\r\n%b\r\n" % upgrade_header, 1
    )
    offset = request_bytes.index(upgrade_header)
    for split_offset in (
        0,
        offset - 1,
        offset,
        offset + 3,
        offset + 10,
        offset + len(upgrade_header) + 1,
    ):
        connection = client.send_bytes(request_bytes[:split_offset])
        time.sleep(0.01)  # Makes the server receive the two parts separately.
        connection.sendall(request_bytes[split_offset:])
        assert client.read_response(connection)[1]["translatedText"] == "They see rice."


def test_dialect_discovery_endpoints_are_served(client):
    assert client.send_request("GET", "/spec")[1]["info"]["title"] == "LibreTranslate"
    settings = client.send_request("GET", "/frontend/settings")[1]
    assert (settings["keyRequired"], settings["charLimit"]) == (False, 1000)
    assert settings["language"]["source"]["code"] == "gloss"


def test_html_without_tags_is_translated_as_text(client):
    assert client.post_json(q="IX&#45;3P&nbsp;SEE RICE", format="html") == client.post_json(
        q=RICE_LINE
    )
    assert client.post_json(q="1 < 2", format="html")[0] == 200


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (MULTIPART_BODY.encode("latin-1"), "not UTF-8"),
        (MULTIPART_BODY.encode()[:-9], "truncated"),
        (
            MULTIPART_BODY.replace("--b--", "--b").encode() + MULTIPART_BODY.encode()[5:-12],
            "truncated",
        ),
        (MULTIPART_BODY.replace('"q"', '"q"; filename="a.txt"').encode(), "contains a file"),
    ],
)
def test_invalid_multipart_form_is_rejected(client, body, message):
    content_type = "multipart/form-data; boundary=b"
    status, response = client.send_request("POST", "/translate", body, Content_Type=content_type)
    assert status == 400 and message in response["error"]


def test_repeated_form_field_q_becomes_list(client):
    _, body = client.send_request(
        "POST", "/translate", urlencode([("q", RICE_LINE), ("q", TEA_LINE)])
    )
    assert body["translatedText"] == ["They see rice.", "I do not want tea."]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "q is required"),
        (
            {"q": ["A", None]},
            "q is required, and must be a string, a recogniser's record, or a list",
        ),
        ({"q": ["A", {"signs": [{"A": 2}]}]}, "the input, line 2: the probability of 'A' must be"),
        ({"q": {"nbest": [{"glosses": "A"}]}}, "the input, line 1: each `score` must be"),
        ({"q": {"nbest": [], "signs": []}}, "the input, line 1: expected `nbest` or `signs`"),
        ({"q": {}}, "the input, line 1: expected one key such as `glosses`"),
        ({"q": "A", "alternatives": "some"}, "alternatives: should be a valid integer"),
        ({"q": "A", "alternatives": 11}, "alternatives: should be less than or equal to 10"),
        ({"q": "<b>A</b>", "format": "html"}, "format must be text"),
        ({"q": "&lt;b&gt;A", "format": "html"}, "format must be text"),
        (["A"], "the body: should be an object"),
        (b'{"q": "A', "the body: Invalid JSON"),
        (b'{"q": "\xff"}', "the body: Invalid JSON"),
        (b'{"q": "\\ud800"}', "the body: Invalid JSON"),
        pytest.param(b'{"q": ' + b"[" * 50_000, "the body: Invalid JSON", id="deep"),
    ],
)
def test_invalid_json_is_rejected(client, body, message):
    status, response = client.read_response(client.send_bytes(build_request_bytes(body)))
    assert (status, response["error"][: len(message)]) == (400, message)


def test_form_and_routing_errors_return_json(client, caplog):
    assert client.send_request("POST", "/translate", "q=S%DCD") == (
        400,
        {"error": "the form is not UTF-8"},
    )
    for content_type in ("multipart/form-data", "multipart/form-data; boundary=b"):
        assert (
            client.send_request("POST", "/translate", "junk", Content_Type=content_type)[0] == 400
        )
    assert client.send_request("GET", "/nowhere") == (404, {"error": "Not Found"})
    assert (client.send_request("GET", "/translate")[0], client.headers["Allow"]) == (405, "POST")
    assert not caplog.text


def test_parse_returns_graphs(client):
    compound_graph, plain_graph = gigr.parse("IX-2P-WAKE-UP"), gigr.parse("NOW")
    graphs = [compound_graph.to_dict(), plain_graph.to_dict()]
    assert client.post_json("/parse", q="IX-2P-WAKE-UP\nNOW") == (200, {"glosses": graphs})
    graph_with_svg = plain_graph.to_dict() | {"svg": plain_graph.to_svg()}
    assert client.post_json("/parse", q=["", "NOW"], svg=True)[1] == {
        "glosses": [[], [graph_with_svg]]
    }


def test_language_codes_are_listed_and_validated(client, start_server, reverse_translator):
    def get_language_pairs(client):
        return [
            (language["code"], language["targets"])
            for language in client.send_request("GET", "/languages")[1]
        ]

    def get_statuses(client, *pairs):
        return [
            client.post_json(q=RICE_LINE, source=source, target=target)[0]
            for source, target in pairs
        ]

    assert get_language_pairs(client) == [("gloss", ["text"]), ("text", [])]
    assert get_statuses(client, ("ase", "en"), ("en", "gloss"), ("text", "en")) == [200, 400, 400]
    english_client = start_server(language="en")
    assert get_language_pairs(english_client) == [("gloss", ["en"]), ("en", [])]
    assert get_statuses(english_client, ("en", "en-GB"), ("auto", "text"), ("gloss", "fr")) == [
        200,
        200,
        400,
    ]
    assert get_statuses(start_server(language="deu_Latn"), ("gloss", "de"), ("gloss", "fra")) == [
        200,
        400,
    ]
    reverse_client = start_server(reverse_translator, language="en")
    assert get_language_pairs(reverse_client) == [("en", ["gloss"]), ("gloss", [])]
    assert get_statuses(reverse_client, ("en", "gloss"), ("auto", "ase"), ("gloss", "en")) == [
        200,
        200,
        400,
    ]


@pytest.mark.parametrize(
    "q", ["IX-3P SEE RYCE", [RICE_LINE, "ZZZ"], 5, *RECORDS, [RICE_LINE, *RECORDS]]
)
def test_responses_match_openapi_schemas(client, q):
    paths = client.send_request("GET", "/openapi.json")[1]["paths"]
    assert set(paths) == {"/translate", "/caption", "/parse", "/languages", "/health"}
    query = {"q": q, "source": "auto", "alternatives": 1, "svg": True}
    for path, methods in paths.items():
        ((method, operation),) = methods.items()
        status, body = (
            client.post_json(path, **query)
            if method == "post"
            else client.send_request("GET", path)
        )
        response = operation["responses"]["200" if status == 200 else "default"]
        schema = response["content"]["application/json"]["schema"]
        jsonschema.validate(body, schema | {"additionalProperties": False})
        if method == "post":
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            assert jsonschema.Draft202012Validator(schema).is_valid(query) == (status == 200)


def read_sample_query(name):
    return json.loads((Path(__file__).parents[1] / "readers" / "inputs" / name).read_bytes())


def test_html_translation_is_escaped(client):
    query = read_sample_query("full-width-tag.json")
    body = client.post_json(**query)[1]
    text = body["translatedText"]
    assert "<" not in text and ">" not in text
    assert all(text[link["start"] : link["end"]] == link["word"] for link in body["alignment"])
    result = Result([Translation("a <i> & b", 0)], [], alignment=[Link("b", 8, 9, "B", 0)])
    escaped = escape_html(result)
    assert (escaped.text, escaped.alignment[0][1:3]) == ("a &lt;i&gt; &amp; b", (18, 19))


def test_line_break_in_html_is_a_space(client):
    body = client.post_json(**read_sample_query("wrapped-html.json"))[1]
    assert body["translatedText"] == client.post_json(q="ME NOT TIRED")[1]["translatedText"]


def test_line_break_tag_in_text_separates_lines(client):
    query = read_sample_query("line-break-tag.json") | {"target": None}
    expected = client.post_json(q="ME TIRED\nYOU WANT COFFEE?")[1]["translatedText"]
    assert client.post_json(**query)[1]["translatedText"] == expected
