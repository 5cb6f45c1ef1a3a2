import re
import shlex

from sample_models import DEMO

ROOT = DEMO.parent
README = (ROOT / "README.md").read_text()


def test_the_first_example_prints_what_the_readme_shows(kiln, tmp_path):
    (tmp_path / "demo").symlink_to(DEMO)
    words = shlex.split(re.search(r"^    kiln (run demo/.*)", README, re.MULTILINE)[1])
    shown = "".join(f"    {line}\n" for line in kiln(*words).stdout.splitlines())
    assert f"\n\n{shown}\n" in README


def test_the_readme_links_each_page():
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert set(re.findall(r"\]\((docs/[^)#]+\.md)", README)) == pages
