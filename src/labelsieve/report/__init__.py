"""The review page: an audit as one HTML file, on which a person marks tags right or wrong."""

from labelsieve.report.page import check_page_path, is_page, write_page

__all__ = ["check_page_path", "is_page", "write_page"]
