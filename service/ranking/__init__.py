"""From a reader to a page: sources of candidates, eligibility, scores and the page's rules."""
