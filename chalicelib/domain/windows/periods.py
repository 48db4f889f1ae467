"""How far back each window looks, for the live gate and for shadow review."""

from chalicelib.domain.text import DAY

# The agent's cap.
USAGE_SECONDS = DAY
# The facts that count what a customer has had back.
CUSTOMER_SECONDS = 30 * DAY
# How long a rejection denies the same request, and keeps its party under review.
REJECTION_SECONDS = DAY
# How long a duplicate that ended unpaid keeps its window open.
REOPENED_SECONDS = 30 * DAY
# Short of a week, so that a weekly run of like payments passes.
RUN_SECONDS = 6 * DAY
# How long a credit or a proration counts against its invoice: past a yearly plan's period.
INVOICE_SECONDS = 400 * DAY
# How long a dispute is taken to be open, if Stripe is not heard from again. Most end sooner.
DISPUTE_SECONDS = 120 * DAY

# The most that a policy may set.
LONGEST_WINDOW_SECONDS = 30 * DAY
LONGEST_HOLD_SECONDS = 30 * DAY
LONGEST_BUDGET_SECONDS = 366 * DAY

# A ledger keeps whatever any rule could look back to.
LEDGER_SECONDS = max(CUSTOMER_SECONDS, LONGEST_WINDOW_SECONDS)
