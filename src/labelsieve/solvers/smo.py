"""Many binary SVMs on subsets of the same rows, by sequential minimal optimisation.

Each problem is LIBSVM's C-SVC. With `coef = target * alpha`, it minimises
`coef · K · coef / 2 - target · coef`, where `coef` sums to 0 and lies between 0 and `C * target`.
Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005), and the stopping rule is
LIBSVM's. The residual of a row is `target - K · coef`, the gradient with its sign turned.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from labelsieve.jit import bits_of, compiled
from labelsieve.threads import run_tasks, thread_count

_BARRED = np.float32(1e30)
_LEAST_CURVATURE = np.float32(1e-6)


@dataclass
class SVMSolution:
    """Margins are `gram @ dual_coef + intercept`; `dual_coef` is rows × problems."""

    dual_coef: np.ndarray
    intercept: np.ndarray
    n_steps: np.ndarray
    converged: np.ndarray


def solve_svms(
    gram: np.ndarray,
    targets: np.ndarray,
    C: float = 1.0,
    *,
    tol: float = 1e-3,
    max_steps: int | None = None,
    n_jobs: int | None = None,
) -> SVMSolution:
    """Solve one SVM for each column of `targets`: +1, -1, or 0 for a row that it leaves out.

    A problem with one class gets the constant margin ±1, and an empty one 0. Problems that reach
    `max_steps` (default: 200 a row, at least 100,000) raise one `ConvergenceWarning`.
    """
    gram = np.require(gram, np.float32, "CW")
    by_problem = np.ascontiguousarray(targets.T, dtype=np.int8)
    n_problems, n_rows = by_problem.shape
    coef = np.zeros((n_problems, n_rows), np.float32)
    intercept, n_steps = np.zeros(n_problems, np.float32), np.zeros(n_problems, np.int64)
    diagonal = gram.diagonal().copy()
    limit = max(100_000, 200 * n_rows) if max_steps is None else max_steps
    n_threads = thread_count(n_jobs)
    cache_size = max(gram.size // 4, 2**23) // n_threads + 4 * n_rows

    def solve(problems: slice) -> None:
        cache = np.empty(cache_size, np.float32)
        _solve_problems(
            gram, diagonal, by_problem[problems], np.float32(C), np.float32(tol), limit, cache,
            coef[problems], intercept[problems], n_steps[problems],
        )  # fmt: skip

    from labelsieve.threads import blocks

    run_tasks(solve, blocks(n_problems, 8), n_threads, "Training SVMs")
    converged = n_steps < limit
    if not converged.all():
        warnings.warn(
            f"{np.count_nonzero(~converged)} of {n_problems} SVMs stopped after {limit:,} steps "
            "without converging; scale the features or lower C",
            ConvergenceWarning,
            stacklevel=2,
        )
    return SVMSolution(coef.T, intercept, n_steps, converged)


@compiled
def _solve_problems(gram, diagonal, targets, C, tol, limit, cache, coefs, intercepts, n_steps):
    n_all = gram.shape[0]
    rows = np.empty(n_all, np.uint32)
    state = np.empty((6, n_all), np.float32)
    slot_of = np.empty(n_all, np.int32)
    free_slots = np.empty(n_all + 2, np.int32)
    for p in range(targets.shape[0]):
        n = 0
        for r in range(n_all):
            rows[n] = r
            n += targets[p, r] != 0
        residual, coef, no_rise, no_fall, diag, top = state[0], state[1], state[2], state[3], state[4], state[5]
        total = 0
        i = 0
        for k in range(n):
            t = targets[p, rows[k]]
            total += t
            residual[k] = t
            coef[k] = 0
            top[k] = C if t > 0 else 0
            no_rise[k] = 0 if t > 0 else _BARRED
            no_fall[k] = _BARRED if t > 0 else 0
            diag[k] = diagonal[rows[k]]
            slot_of[k] = -1
            if t > 0:
                i = k
        if abs(total) == n:
            intercepts[p] = total / max(n, 1)
            continue
        index_mask = 1
        while index_mask < n:
            index_mask = 2 * index_mask + 1
        keep = np.int32(~index_mask)
        n_free = min(n + 2, len(cache) // n)
        for k in range(n_free):
            free_slots[k] = n_free - 1 - k
        steps = 0
        while steps < limit:
            if slot_of[i] < 0:
                n_free -= 1
                slot_of[i] = free_slots[n_free]
                _gather(gram, rows, n, i, cache, np.uint64(slot_of[i] * n))
            at_i = np.uint64(slot_of[i] * n)
            ri, di = residual[i], diag[i]
            best = np.int32(-1)
            for k in range(n):
                gap = ri - residual[k] - no_fall[k]
                gap = gap if gap > 0 else np.float32(0)
                curvature = di + diag[k] - np.float32(2) * cache[at_i + np.uint64(k)]
                curvature = curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE
                best = max(best, np.int32((bits_of(gap * gap / curvature) & keep) | k))
            j = best & index_mask
            if ri - residual[j] - no_fall[j] < tol:
                high, low = -_BARRED, _BARRED
                hi_k, lo_k = 0, 0
                for k in range(n):
                    if residual[k] - no_rise[k] > high:
                        high, hi_k = residual[k] - no_rise[k], k
                    if residual[k] + no_fall[k] < low:
                        low, lo_k = residual[k] + no_fall[k], k
                if high - low < tol or ri - low < 0.9 * tol:
                    break
                j = lo_k
            if slot_of[j] < 0:
                n_free -= 1
                slot_of[j] = free_slots[n_free]
                _gather(gram, rows, n, j, cache, np.uint64(slot_of[j] * n))
            at_j = np.uint64(slot_of[j] * n)
            curvature = max(di + diag[j] - np.float32(2) * cache[at_i + np.uint64(j)], _LEAST_CURVATURE)
            room_i, room_j = top[i] - coef[i], coef[j] - (top[j] - C)
            step = min((ri - residual[j]) / curvature, room_i, room_j)
            coef[i] = top[i] if step == room_i else coef[i] + step
            coef[j] = top[j] - C if step == room_j else coef[j] - step
            no_fall[i] = 0
            no_rise[j] = 0
            if step == room_i:
                no_rise[i] = _BARRED
            if step == room_j:
                no_fall[j] = _BARRED
            floor = residual[j] - step * (cache[at_i + np.uint64(j)] - cache[at_j + np.uint64(j)]) - tol
            best = np.int32(j)
            for k in range(n):
                value = residual[k] - step * (cache[at_i + np.uint64(k)] - cache[at_j + np.uint64(k)])
                residual[k] = value
                best = max(best, np.int32((bits_of(value - floor - no_rise[k]) & keep) | k))
            if step == room_j or n_free < 2:
                free_slots[n_free] = slot_of[j]
                n_free += 1
                slot_of[j] = -1
            if step == room_i or n_free < 2:
                free_slots[n_free] = slot_of[i]
                n_free += 1
                slot_of[i] = -1
            i = best & index_mask
            steps += 1
        n_inside, inside = 0, 0.0
        high, low = -_BARRED, _BARRED
        for k in range(n):
            coefs[p, rows[k]] = coef[k]
            high = max(high, residual[k] - no_rise[k])
            low = min(low, residual[k] + no_fall[k])
            if no_rise[k] == 0 and no_fall[k] == 0:
                n_inside += 1
                inside += residual[k]
        intercepts[p] = inside / n_inside if n_inside else (high + low) / 2
        n_steps[p] = steps


@compiled
def _gather(gram, rows, n, i, cache, at):
    r = rows[i]
    for k in range(n):
        cache[at + np.uint64(k)] = gram[r, rows[k]]
