"""The floor: the same requests from a bare aiohttp loop on uvloop, which stores nothing: bare.py URL CASES IN_FLIGHT"""

import asyncio
import resource
import sys

import aiohttp
import uvloop

URL, CASES, IN_FLIGHT = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


async def work(session, numbers):
    for n in numbers:
        body = {"question": f"Say item {n}", "history": [], "suite": "bench", "case": f"case-{n}"}
        async with session.post(URL, json=body) as response:
            assert f"item {n}" in (await response.json())["answer"]


async def main():
    numbers = iter(range(CASES))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session, numbers) for _ in range(IN_FLIGHT)))


resource.setrlimit(resource.RLIMIT_NOFILE, (min(20_000, (hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1])), hard))
uvloop.run(main())
