# Prometheus alert rules for tollgraph's counters, from `tollgraph serve` or from an app.
# The first two compare the last 15 minutes with the day before them, so they need no figure from you.
groups:
  - name: tollgraph
    rules:
      - alert: TollgraphCostPerRequestJumped
        expr: |
          (
            sum by (job, tollgraph_request_class) (increase(tollgraph_cost_usd_total[15m]))
            / (sum by (job, tollgraph_request_class) (increase(tollgraph_requests_total[15m])) >= 20)
          ) / (
            sum by (job, tollgraph_request_class) (increase(tollgraph_cost_usd_total[1d] offset 15m))
            / (sum by (job, tollgraph_request_class) (increase(tollgraph_requests_total[1d] offset 15m)) >= 20)
            > 0
          ) > 2
        for: 5m
        labels:
          severity: page
        annotations:
          summary: >-
            A request of {{ $labels.tollgraph_request_class }} costs {{ $value | printf "%.1f" }} times
            what it did over the last day.
          description: "See where the money goes: tollgraph report --since 1h"

      - alert: TollgraphCacheHitRateFell
        # To under half of what it was, for an agent that read at least a fifth of its input from cache.
        expr: |
          (
            sum by (job, gen_ai_agent_name) (increase(tollgraph_cache_read_tokens_total[15m]))
            / sum by (job, gen_ai_agent_name) (increase(tollgraph_input_tokens_total[15m]))
          ) < 0.5 * (
            sum by (job, gen_ai_agent_name) (increase(tollgraph_cache_read_tokens_total[1d] offset 15m))
            / sum by (job, gen_ai_agent_name) (increase(tollgraph_input_tokens_total[1d] offset 15m))
            >= 0.2
          )
          and sum by (job, gen_ai_agent_name) (increase(tollgraph_calls_total[15m])) >= 20
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: >-
            {{ $labels.gen_ai_agent_name }} reads {{ $value | humanizePercentage }} of its input from cache,
            under half of its share over the last day.
          description: "See why the cache misses: tollgraph advise --since 1h"

      - alert: TollgraphRunaway
        # `increase` misses the first count of a new series, which the second half catches.
        expr: |
          sum by (job, tollgraph_request_class, tollgraph_runaway) (
            increase(tollgraph_runaways_total[15m]) > 0
            or (tollgraph_runaways_total > 0 unless last_over_time(tollgraph_runaways_total[15m] offset 15m))
          )
        labels:
          severity: page
        annotations:
          summary: >-
            A request of {{ $labels.tollgraph_request_class }} ran away:
            {{ if eq $labels.tollgraph_runaway "repeats" }}it made the same tool call again and again.
            {{- else }}it cost over 10 times the usual.{{ end }}
          description: "Find the request: tollgraph report --since 1h. A cap stops the next one."

      - alert: TollgraphSpansLost
        expr: |
          sum by (job) (increase(tollgraph_spans_lost_total[15m])) > 0
          or sum by (job) (increase(tollgraph_receiver_spans_rejected_total[15m])) > 0
          or sum by (job) (increase(tollgraph_receiver_spans_uncounted_total[15m])) > 0
        labels:
          severity: ticket
        annotations:
          summary: About {{ $value | printf "%.0f" }} spans were lost, so figures may be too low.
          description: "The app's log or the receiver's says why. See also: tollgraph doctor --since 1h"

      - alert: TollgraphCostUnknown
        # Such calls add no dollars, so they would hide a jump in cost.
        expr: |
          sum by (job, gen_ai_request_model) (increase(tollgraph_calls_without_cost_total[15m]))
          / (sum by (job, gen_ai_request_model) (increase(tollgraph_calls_total[15m])) >= 20)
          > 0.1
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: >-
            The cost of {{ $value | humanizePercentage }} of the calls to {{ $labels.gen_ai_request_model }}
            is not known.
          description: "They lack a price or token counts. See which: tollgraph doctor --since 1h"
