"""Sending a file while it is being written."""

from collections.abc import Iterable, Iterator

from django.db import connection
from django.http import StreamingHttpResponse


def attachment(blocks: Iterable[bytes], name: str, media_type: str) -> StreamingHttpResponse:
    def streamed() -> Iterator[bytes]:
        for block in filter(None, blocks):
            connection.close()  # A slow reader must not hold a pooled connection.
            yield block

    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return StreamingHttpResponse(streamed(), content_type=media_type, headers=headers)
