"""The plots of a report. Each draws test figures, unless its axis says otherwise."""
