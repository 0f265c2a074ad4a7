"""Classification with a fairness adversary and a privacy adversary on the released features."""
