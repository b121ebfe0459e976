"""Web sites on loopback."""

from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def site(handler):
    """A web server on loopback. Yields its port and the requests that it has had."""
    requests = []

    async def handle(request):
        await request.read()
        requests.append(request)
        return await handler(request)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield runner.addresses[0][1], requests
    finally:
        await runner.cleanup()


async def to_loopback(host):
    return ["127.0.0.1"]
