"""Scores each group with its latest model, and has the models fitted again as history accrues."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np

from monitord.core.arrays import Floats, Ints
from monitord.core.slots import Sparse
from monitord.model.detectors.base import Detector, Evidence
from monitord.model.detectors.fitted.fitter import shared_fitter
from monitord.model.detectors.fitted.group import LADDER, Group, Pending
from monitord.model.detectors.fitted.model import FittedSettings, completed
from monitord.model.detectors.history import PATIENCE_S, History, deviation
from monitord.model.detectors.joint import (
    LARGEST_INPUT,
    MAX_GROUP_SERIES,
    NOBODY,
    Identities,
    Limits,
    tempered,
)
from monitord.model.layout import FALL, RISE, Layout
from monitord.model.rows import Block, Rows

MAX_GROUPS = 100
_UNMODELLED_SIGMAS = 6.0  # a series that no model includes yet meets the threshold here, alone
_RETRY_S = 600.0

log = logging.getLogger(__name__)


class Fitted(Detector):
    def __init__(self, settings: FittedSettings, layout: Layout, live: bool) -> None:
        self._settings, self._layout, self._live = settings, layout, live
        self._name = str(settings.__struct_config__.tag)
        # Fitted again and again without the share that it flagged, a model would close in on the centre.
        self._history = History(layout, self._name, 0.0 if settings.flags_a_share() else PATIENCE_S)
        part = f"{self._history.name}.{settings.samples}"
        self._groups = layout.groups.add(part, Sparse(partial(Group, settings))).items
        self._identities, self._limits = Identities(layout), Limits(live)
        self._admitted = (-1, -1)

    def score(self, rows: Rows) -> Evidence:
        size, sigma = self._layout.groups.size, rows.forecast.sigma
        strangeness, threshold = np.full((len(rows.z), size), np.nan), np.ones(size)
        blame = np.abs(rows.z) * rows.matters
        residuals = rows.values - self._history.origin(rows.forecast)
        for number, group in self._modelled():
            fit, slots = group.fit, group.model_slots
            known = rows.known[:, slots] & (slots >= 0)
            points = (residuals[:, slots] - fit["centre"]) / deviation(fit["variance"], sigma[slots])
            points = np.where(known, np.minimum(np.maximum(points, -LARGEST_INPUT), LARGEST_INPUT), np.nan)
            found = tempered(partial(_measure, group), points, rows.matters[:, slots] & known)
            threshold[number] = fit["threshold"]
            if group.unmodelled.size:
                alone = blame[:, group.unmodelled].max(axis=1)
                found = np.maximum(found, alone * fit["threshold"] / _UNMODELLED_SIGMAS)
            strangeness[:, number] = found
        return Evidence(strangeness, blame, threshold)

    def reach(self, rows: Rows, threshold: Floats) -> Floats:
        layout, sigma = self._layout, rows.forecast.sigma
        reach = np.full(layout.series.size, np.inf)
        upward = layout.harms[RISE] & (~layout.harms[FALL] | (rows.z[-1] >= 0))
        for number, group in self._modelled():
            fit, slots = group.fit, group.model_slots
            rising, falling = fit["profile"]
            steps = _crossing(np.where(upward[slots], rising, falling), threshold[number])
            sigmas = steps * deviation(fit["variance"], sigma[slots]) / sigma[slots]
            reach[slots[slots >= 0]] = sigmas[slots >= 0]
            reach[group.unmodelled] = _UNMODELLED_SIGMAS * threshold[number] / fit["threshold"]
        return np.where(reach == reach, reach, np.inf)

    def learn(self, block: Block) -> None:
        self._admit()
        residuals = self._history.hold(self._history.learn(block))
        # While an alarm that has outlasted the patience is being learned, the model must follow.
        hurried = self._history.lenient() & block.alarmed.all(axis=0)
        for number, group in self._groups.items():
            self._locate(number, group)
            group.set_series(self._identities.current()[group.slots])
            group.learn(residuals[:, group.slots], block.span_s / len(residuals))
            sigma, slack = block.forecast.sigma[group.slots], block.forecast.slack[group.slots]
            if group.due(sigma, min(self._settings.refit_every, PATIENCE_S if hurried[number] else np.inf)):
                request, inputs = group.request(sigma, slack)
                group.pending = Pending(shared_fitter().submit(request), inputs)
            if group.pending and (not self._live or group.pending.reply.done()):
                self._collect(group, group.pending)

    def accept(self, slots: Ints, by: Floats) -> None:
        self._history.accept(slots)

    def _collect(self, group: Group, pending: Pending) -> None:
        group.pending = None
        if error := pending.reply.exception():
            outcome = "the old model stays" if group.model else "there is no model yet"
            log.warning("fitting %s failed, and %s: %s", self._name, outcome, error)
            group.postpone(_RETRY_S)
        else:
            group.install(pending.reply.result() | pending.inputs)

    def _admit(self) -> None:
        """Give each new group a place, while there is one. Those that have one keep it."""
        if self._admitted == (self._layout.version, len(self._groups)):
            return
        sizes = self._identities.group_sizes()
        for number in np.flatnonzero(sizes > MAX_GROUP_SERIES).tolist():
            self._groups.pop(number, None)
            self._refuse(f"{MAX_GROUP_SERIES} series in a group")
        for number in np.flatnonzero((sizes > 0) & (sizes <= MAX_GROUP_SERIES)).tolist():
            if number not in self._groups:
                if len(self._groups) >= MAX_GROUPS:
                    self._refuse(f"{MAX_GROUPS} groups in a monitor")
                    break
                self._groups[number] = Group(self._settings, {})
        self._admitted = self._layout.version, len(self._groups)

    def _refuse(self, limit: str) -> None:
        self._limits.refuse(
            f"{self._name} takes at most {limit}: narrow `series`, change `by` or choose another detector"
        )

    def _modelled(self) -> Iterator[tuple[int, Group]]:
        for number, group in self._groups.items():
            if group.model:
                self._locate(number, group)
                yield number, group

    def _locate(self, number: int, group: Group) -> None:
        if group.version == self._layout.version:
            return
        group.version, ids = self._layout.version, self._identities.current()
        slots = np.flatnonzero((self._layout.group == number) & (ids != NOBODY))
        group.slots = slots[np.argsort(ids[slots])]  # so that a fit does not depend on the slots
        if group.model:
            group.model_slots = self._identities.slots(group.fit["ids"], number)
            group.unmodelled = np.setdiff1d(slots, group.model_slots)


def _measure(group: Group, points: Floats, _: Ints) -> Floats:
    assert group.model
    return group.model.strangeness(completed(points, group.fit["points"]))


def _crossing(profile: Floats, threshold: float) -> Floats:
    """[series]: where on the ladder `profile[step, series]` passes the threshold for the last time."""
    series, within = np.arange(profile.shape[1]), profile <= threshold
    last = np.minimum(len(LADDER) - 1 - within[::-1].argmax(axis=0), len(LADDER) - 2) * within.any(axis=0)
    low, high = profile[last, series], profile[last + 1, series]
    share = np.clip((threshold - low) / np.maximum(high - low, 1e-12), 0, 1)
    return np.asarray(LADDER[last] + share * (LADDER[last + 1] - LADDER[last]))
