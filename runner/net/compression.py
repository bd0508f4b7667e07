"""Decompresses a body, and notices when it was cut off, which HTTP's own framing does not always show."""

import zlib
from collections.abc import AsyncIterable, AsyncIterator

from runner.core.errors import Fault

_PIECE = 2**18  # bytes at a time, so that the cap on a reply's size is checked before memory fills
_WITH_HEADER, _RAW = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS


async def decompressed(chunks: AsyncIterable[bytes], encoding: str) -> AsyncIterator[bytes]:
    """`encoding` is gzip or deflate. A body may hold several compressed streams, one after another."""
    inflater = None
    async for chunk in chunks:
        more = bool(chunk)
        while more:
            if inflater is None or inflater.eof:
                headless = encoding == "deflate" and chunk[0] & 0x0F != zlib.DEFLATED  # as some servers send it
                inflater = zlib.decompressobj(_RAW if headless else _WITH_HEADER)
            try:
                piece = inflater.decompress(chunk, _PIECE)
            except zlib.error as error:
                raise Fault(f"the reply cannot be decompressed: {error}") from None
            chunk = inflater.unused_data.lstrip(b"\0\r\n") if inflater.eof else inflater.unconsumed_tail
            more = bool(chunk) or (len(piece) == _PIECE and not inflater.eof)
            yield piece
    if inflater and not inflater.eof:
        raise Fault("the compressed reply was cut off before its end", "connection")
