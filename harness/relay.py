"""A TCP relay on loopback. Freezing or killing it cuts banditd off from Redis."""

import asyncio
import sys
from contextlib import closing, suppress


async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


async def relay(port: int, target: int) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            their_reader, their_writer = await asyncio.open_connection("127.0.0.1", target)
            await asyncio.gather(pump(reader, their_writer), pump(their_reader, writer))

    await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(*map(int, sys.argv[1:])))
