"""The names of the built-in policies, which can be checked without loading one."""

RULES = ("analytic", "moisture")
POLICY_NAMES = ("ppo", "water_balance", *RULES, "lookahead")
