"""The `notifications` section of a bed file. Its URLs are secrets, and are never serialised."""

from typing import Any

from pydantic import Field, SecretStr, field_validator

from garden_core.bed.base_model import BedConfigModel, make_validation_error


class Notifications(BedConfigModel):
    urls: tuple[SecretStr, ...] = Field((), max_length=20)
    daily_summary: bool = False
    heartbeat_url: SecretStr | None = None
    heartbeat_period_s: float = Field(600, ge=10, le=86_400)

    @field_validator("urls", mode="before")
    @classmethod
    def _wrap_single_url(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("heartbeat_url")
    @classmethod
    def _check_scheme(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise make_validation_error("should start with https:// or http://")
        return url
