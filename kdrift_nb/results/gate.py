"""Whether an audit passes. `check()`, the exit code and every report take this one decision."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.vocabulary import Action, ImpactLevel, Origin, State, Status, Topic
from kdrift_nb.results.build import build_result
from kdrift_nb.results.changes import Key, changes_of
from kdrift_nb.results.result import DRIFT_STATUSES, Result
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.snapshot.contents import Collected

_MAY_LOSE_DATA = (ImpactLevel.DATA_LOSS, ImpactLevel.UNKNOWN)


class Gate(NamedTuple):
    fail_on: tuple[FailOn, ...] = (FailOn.DRIFT,)
    baseline: Collected | None = None

    @classmethod
    def of(cls, fail_on: Any, baseline: Collected | None) -> Self:
        """Checks the arguments of `check()`."""
        conditions = parse_fail_on(fail_on)
        if baseline is None and FailOn.NEW in conditions:
            raise KdriftError("To fail on what is new, give an earlier snapshot as the baseline.")
        return cls(conditions, baseline)

    def decide(self, result: Result) -> "Decision":
        """The baseline is judged under the same rules, so that a change of the rules makes no drift new."""
        if self.baseline is None:
            return Decision(result, self.fail_on, None)
        states: Any = changes_of(build_result(self.baseline, result.rules, earlier=result), result)["state"].to_dict()
        return Decision(result, self.fail_on, states)


class Failure(NamedTuple):
    resource: str
    path: str | None  # None where the condition is about what applying does to the object.
    condition: FailOn


class Undecided(NamedTuple):
    """A condition that the gate was asked for, and has no evidence on."""

    resource: str
    condition: FailOn
    why: str


@dataclass(frozen=True, eq=False)
class Decision:
    result: Result
    fail_on: tuple[FailOn, ...]
    states: Mapping[Key, str] | None  # Of each drift, against the baseline, if there is one.

    @property
    def is_plain(self) -> bool:
        """Whether the decision says no more than the audit's status."""
        return self.fail_on == (FailOn.DRIFT,)

    @property
    def is_error(self) -> bool:
        """What could not be checked fails whatever the conditions are, and so does a condition with no evidence."""
        return self.result.status is Status.ERROR or bool(self.undecided)

    @cached_property
    def undecided(self) -> list[Undecided]:
        doubts = self.result.doubts.items()
        return [Undecided(key, *doubt) for key, some in doubts for doubt in some if doubt.condition in self.fail_on]

    @property
    def passes(self) -> bool:
        if self.is_plain:
            return self.result.status is Status.IN_SYNC
        return not (self.is_error or self.failures)

    @cached_property
    def failures(self) -> list[Failure]:
        return [Failure(*key, condition) for condition in self.fail_on for key in self._meeting(condition)]

    @cached_property
    def conditions_by_resource(self) -> Mapping[str, list[FailOn]]:
        found: dict[str, list[FailOn]] = defaultdict(list)
        for resource, condition in dict.fromkeys((one.resource, one.condition) for one in self.failures):
            found[resource].append(condition)
        return dict(found)

    def fails_at(self, resource: str, path: str) -> bool:
        """Whether this drift, or what applying does to its object, fails the gate."""
        return (resource, path) in self._keys or (resource, None) in self._keys

    def state(self, resource: str, path: str) -> State | None:
        """Against the baseline, if there is one."""
        return None if self.states is None else State(self.states[resource, path])

    @cached_property
    def _keys(self) -> set[tuple[str, str | None]]:
        return {(one.resource, one.path) for one in self.failures}

    def _meeting(self, condition: FailOn) -> Iterable[tuple[str, str | None]]:
        result, drift = self.result, self.result.drift
        match condition:
            case FailOn.DRIFT:
                return [*drift.index, *_whole(self._drifted_without_rows())]
            case FailOn.NEW:  # Also what the baseline could not check, and all where there is none.
                return [key for key in drift.index if self.state(*key) is not State.PERSISTS]
            case FailOn.CLUSTER:
                return list(drift.index[drift["origin"] != Origin.SOURCE])
            case FailOn.REPLACE | FailOn.DELETE:
                return _whole(result.resources.index[result.resources["action"] == Action(condition)])
            case FailOn.DATA_LOSS:
                return _whole(key for key, impact in result.impacts.items() if impact.level in _MAY_LOSE_DATA)
            case FailOn.REJECTED:
                return _whole(result.failures)
            case FailOn.RESTART:
                return _whole(result.resources.index[result.resources["restarts"].fillna(False)])
            case FailOn.SECURITY:
                return list(drift.index[drift["topic"].isin([Topic.SECURITY, Topic.ACCESS])])

    def _drifted_without_rows(self) -> Iterable[str]:
        """A plan can replace an object in which no field differs."""
        resources = self.result.resources
        return resources.index[resources["status"].isin(DRIFT_STATUSES)].difference(self.result.drift.index.unique(0))


def _whole(resources: Iterable[str]) -> Iterator[tuple[str, None]]:
    return ((resource, None) for resource in resources)
