"""The bed file's `groups` section: the treatments of an irrigation trial."""

from typing import Self

from pydantic import Field, model_validator

from garden_core.bed.base_model import BedConfigModel, make_validation_error


class TreatmentGroup(BedConfigModel):
    """With neither key, a group is a control that is watered like any other plant."""

    dose_factor: float = Field(1.0, ge=0, le=5)
    fixed_dose_ml: float | None = Field(None, ge=0, le=10_000)

    @model_validator(mode="after")
    def _check_one_rule(self) -> Self:
        if self.fixed_dose_ml is not None and self.dose_factor != 1:
            raise make_validation_error("give either dose_factor or fixed_dose_ml, not both")
        return self

    @property
    def is_control(self) -> bool:
        return self.dose_factor == 1 and self.fixed_dose_ml is None
