"""What River and scikit-learn ask of an estimator, given without importing either."""

import dataclasses
import sys
from typing import TYPE_CHECKING, Any, Self

from smoclust.parameters import checked_choice


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Guest:
    """A dataclass whose fields are an estimator's parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name in params:
            checked_choice(f"{type(self).__name__} parameter", name, self.get_params())
        dataclasses.replace(self, **params)  # refuses a wrong value before anything changes
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        shown = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if repr(getattr(self, field.name)) != repr(field.default)
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        return utils.Tags(
            estimator_type="classifier",
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags(multi_class=False, poor_score=True),
            input_tags=utils.InputTags(
                allow_nan=True, sparse=True, categorical=True, string=True, dict=True
            ),
            requires_fit=False,
        )

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # River tests with `isinstance`, which reads this first: the moment to join its classifiers,
        # whichever of the two libraries was imported first.
        if river := sys.modules.get("river.base"):
            river.Classifier.register(Guest)
        return type(self)

    if TYPE_CHECKING:  # a visible `__getattr__` would let every misspelt method pass

        def clone(self, new_params: dict[str, Any] | None = None) -> Self: ...

    else:

        def __getattr__(self, name: str) -> Any:
            """Whatever else a River classifier inherits, such as `clone`, once River is loaded."""
            river = sys.modules.get("river.base")
            inherited = (
                None if name.startswith("__") else river and getattr(river.Classifier, name, None)
            )
            if not hasattr(inherited, "__get__"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return inherited.__get__(self)

    def __ror__(self, earlier_step: Any) -> Any:
        from river import compose

        return compose.Pipeline(earlier_step, self)
