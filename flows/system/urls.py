"""Addresses as they may be shown or stored."""

import re


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", url)
