"""Serialization of drafts in the format that a file extension selects."""

import logging
from collections.abc import Sequence
from mimetypes import guess_type
from pathlib import Path
from xml.etree.ElementTree import Element
from xml.parsers.expat import ExpatError

from gigr.elan_export.document import Document
from gigr.elan_export.draft import Draft
from gigr.elan_export.subtitles import format_srt, format_vtt
from gigr.elan_export.tiers import add_tiers
from gigr.errors import GigrError
from gigr.text.messages import format_list

log = logging.getLogger(__name__)


def export_drafts(elan_path: Path, drafts: Sequence[Draft], extension: str) -> bytes:
    """Return the file at `elan_path` with `drafts` as new tiers, or subtitles for its video.

    `extension` is `.eaf` for tiers, and `.srt` or `.vtt` for subtitles.
    """
    try:
        document = Document(elan_path.read_bytes())
        header = next(document.root.iterfind("HEADER"), Element("HEADER"))
        if (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise ValueError(f"TIME_UNITS must be 'milliseconds', not {unit!r}")
        if extension == ".eaf":
            tier_names = add_tiers(document, drafts)
            log.info(f"ELAN: new tiers {format_list(tier_names)}")
            return document.to_bytes()
        video = min(header.iterfind("MEDIA_DESCRIPTOR"), key=_is_audio, default=Element("none"))
        offset = int(video.get("TIME_ORIGIN", 0))
    except (ExpatError, ValueError) as error:
        raise GigrError(f"cannot export drafts for {elan_path}: {error}") from None
    if offset:
        log.info(f"ELAN: the subtitle timestamps include the video's offset of {offset:,} ms")
    return (format_srt if extension == ".srt" else format_vtt)(drafts, offset).encode()


def _is_audio(media: Element) -> bool:
    mime_type = media.get("MIME_TYPE", "")
    if "/" not in mime_type:  # ELAN writes "unknown" for many files.
        mime_type = guess_type(media.get("MEDIA_URL", ""))[0] or ""
    return mime_type.lower().startswith("audio/")
