"""Cron lines, checked by the parser that Prefect's server runs them with.

Prefect's client checks them with another parser, which disagrees on `5L`, `MON-SUN` and `1-1`, and the server's class
is not promised to stay. pyproject.toml bounds Prefect's version for it, and tests/pipeline/test_schedule.py fails if
it changes.
"""

import asyncio
import re

from pydantic import ValidationError


def checked_cron(cron: str) -> str:
    """The line as Prefect must get it. Raises ValueError."""
    from prefect.server.schemas.schedules import CronSchedule

    # To cron, the range 1-1 is 1. Prefect would take it for the whole way round.
    line = re.sub(r"(?i)\b(\w+)-\1\b(/[0-9]+)?", r"\1", cron)
    try:
        if len(line.split()) == 5 and asyncio.run(CronSchedule(cron=line).get_dates(n=1)):
            return line
        reason = "it needs five fields"
    except ValidationError:
        reason = "the last Friday is L5" if re.search(r"(?i)[0-9]L", line) else "Prefect cannot read it"
    except ValueError:
        reason = "it never fires"
    raise ValueError(f'{cron!r} is no cron expression ({reason}). "30 2 * * *" is 02:30 each day')
