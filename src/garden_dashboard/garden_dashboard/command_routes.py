"""The router for state-changing requests."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header

from garden_core.errors import InputError


def create_command_router(current_run_id: str) -> APIRouter:
    """Return a router that rejects another run's Run-Id header. The stop route bypasses it."""

    async def check_run_id(run_id: Annotated[str | None, Header()] = None) -> None:
        if run_id not in (None, current_run_id):
            raise InputError("This page shows an earlier run. Reload it.")

    return APIRouter(prefix="/api", dependencies=[Depends(check_run_id)])
