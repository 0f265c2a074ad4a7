"""Compiling a comparison's table as a paper would, and reading a PDF."""

import re
import subprocess

from tests.support.needs import program

PAPER = r"""\documentclass{article}
\usepackage{booktabs,tabularx,graphicx}
\begin{document}
\input{table}
\clearpage
\noindent\includegraphics[width=\linewidth]{fronts}
\end{document}
"""


def compiled(folder):
    """The PDF of a paper with the table and the figure in `folder`. Nothing may run into its margin."""
    (folder / "paper.tex").write_text(PAPER)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert (ran.returncode, re.findall("Overfull|too large", ran.stdout)) == (0, []), ran.stdout
    return folder / "paper.pdf"


def text_of(pdf):
    return subprocess.check_output([program("pdftotext"), "-raw", pdf, "-"], encoding="utf-8")
