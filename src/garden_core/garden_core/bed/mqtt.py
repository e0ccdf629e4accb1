"""The `mqtt` section of a bed file. The password is in a file, so that no journal holds it."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from garden_core.bed.base_model import BedConfigModel, BedPath, make_validation_error


class Mqtt(BedConfigModel):
    host: str = Field(min_length=1, max_length=253)
    tls: bool = False
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = None
    password_file: BedPath | None = None
    allow_commands: bool = False
    device_id: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    discovery_prefix: str = Field("homeassistant", pattern=r"^[\w-]+(/[\w-]+)*$")

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        # An IPv6 address has at least two colons.
        if host.count(":") == 1 or any(character in host for character in "/@ "):
            raise make_validation_error("should be a host name or an address; `port` is a key")
        return host

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password_file and not self.username:
            raise make_validation_error("needs a username", "password_file")
        return self
