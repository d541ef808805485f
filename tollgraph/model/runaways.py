"""What makes a request a runaway. docs/reference/definitions.md gives these thresholds."""

import math
from collections import deque

KINDS = ("repeats", "outlier")
MIN_REPEATS = 5
OUTLIER_FEWEST_REQUESTS = 20
OUTLIER_TIMES_MEDIAN = 10
OUTLIER_MARGIN = 2  # in deviations, beyond the dearest request that the class's spread would give
RECENT_REQUESTS = 200


class RecentCosts:
    """The rule of analysis/bill/outliers.sql for live traffic, where only a class's latest requests are known."""

    def __init__(self) -> None:
        self._logs: deque[float] = deque(maxlen=RECENT_REQUESTS)

    def add(self, cost_usd: float) -> None:
        if cost_usd > 0:
            self._logs.append(math.log(cost_usd))

    def is_outlier(self, cost_usd: float) -> bool:
        logs = sorted(self._logs.copy())
        if (n := len(logs)) < OUTLIER_FEWEST_REQUESTS or cost_usd <= 0:
            return False
        median = logs[n // 2]
        distance = math.log(cost_usd) - median
        if distance < math.log(OUTLIER_TIMES_MEDIAN):
            return False
        usual_distance = sorted(abs(log - median) for log in logs)[n // 2]
        deviation = max(1.4826 * usual_distance, (logs[math.ceil(0.9 * n) - 1] - median) / 1.2816)
        return distance > deviation * (math.sqrt(2 * math.log(n)) + OUTLIER_MARGIN) * (1 + 5 / n)
