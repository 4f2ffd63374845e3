"""Values reach the solver intact, whatever a template or a command does on the way."""

import pytest

from polyfid.errors import PolyfidError
from polyfid.runner.settings import SimulatorSettings
from polyfid.runner.simulator import Simulator

LABEL = "a  b; touch hit $(touch hit) `touch hit` 'c' \"d\" * \\n \\ # $HOME"


def printed(root, point, **settings):
    simulator = Simulator(SimulatorSettings.model_validate(settings), root, list(point))
    folder = root / f"run {len(list(root.iterdir()))}"
    folder.mkdir()
    assert simulator.run(simulator.as_written(point), folder) == 0 and not list(root.rglob("hit"))
    return (folder / "stdout.txt").read_text().removesuffix("\n")


@pytest.mark.parametrize(
    "command",
    [
        "cat <<EOF\n{{ x }}\nEOF",
        "cat <<'EOF'\n{{ x }}\nEOF",
        "cat <<-\\EOF | cat\n\t{{ x }}\n\tEOF",
        "cat > first <<A; cat <<B\nit's\nA\n$(printf %s {{ x }})\nB",
        "cat <<< {{ x }}",
        "# it's a comment\nprintf %s {{ x }}",
        'show() { printf %s {{ x }}; }; show "other"',
        'printf %s "$(printf %s {{ x }})"',
        'printf %s "$(case a in a) printf %s "{{ x }}";; esac)"',
        'v=`printf %s {{ x }}`; printf %s "$v"',
        'printf %s "$unset{{ x }}"',
        'sh -c "printf %s {{ x }}"',
        "sh -c 'printf %s {{ x }}'",
        """env A=1 /bin/bash -ec "printf %s '{{ x }}'" | cat""",
        """sh -c 'sh -c "printf %s {{ x }}"'""",
        """sh -c 'printf %s "$1"' sh {{ x }}""",
        ["sh", "-c", "printf %s {{ x }}"],
        ["sh", "-c", "{% if x %}printf %s '{{ x }}'{% endif %}"],
        'bash -o pipefail -c "printf %s {{ x }}" 2>&1',
        "echo 'printf %s \"$2\"' > go; sh go -c {{ x }}",
        'eval "printf %s {{ x }}"',
        "sh <<EOF\nprintf %s {{ x }}\nEOF",
        "cat <<'EOF' | sh\nprintf %s \"{{ x }}\"\nEOF",
        "cat > go.sh <<EOF\nprintf %s {{ x }}\nEOF\nsh go.sh",
        "printf '%s' 'printf %s {{ x }}' | sh",
        """{{ python }} -S -c "print('{{ x }}')" """,
        '{{ python }} -S - <<EOF\nprint("{{ x }}")\nEOF',
        """awk 'BEGIN { print "{{ x }}" }'""",
    ],
)
@pytest.mark.parametrize("value", [LABEL, -1.5e-7])
def test_a_value_arrives_as_it_is(tmp_path, command, value):
    assert printed(tmp_path, {"x": value}, command=command) == str(value)


def test_a_label_in_a_deck_that_is_a_script(tmp_path):
    (tmp_path / "go.sh").write_text('{{ show }} {{ x }} "{{ x }}"\n')
    settings = {"templates": "go.sh", "command": "sh go.sh", "vars": {"show": "printf %s"}}
    assert printed(tmp_path, {"x": LABEL}, **settings) == 2 * LABEL


def test_numbers_and_a_constant_that_is_a_whole_script_are_code(tmp_path):
    assert printed(tmp_path, {"n": 2}, command="echo $(( {{ n }} * 3 )) {{ n }}>out; cat out") == "6 2"
    assert printed(tmp_path, {}, command='sh -c "{{ steps }}"', vars={"steps": "echo a; echo b"}) == "a\nb"


@pytest.mark.parametrize(
    ("command", "value"),
    [
        ("echo $(( {{ x }} ))", LABEL),
        ("echo ${unset:-{{ x }}}", LABEL),
        ("cat <<EOF\n{{ x }}\nEOF", "a\nEOF\ntouch hit"),
        ("python3 -c 'print({{ x }})'", "open('hit', 'w')"),
    ],
)
def test_a_label_that_cannot_stay_text_is_refused(tmp_path, command, value):
    with pytest.raises(PolyfidError, match=r"command: .*(as code|would end)|would end"):
        printed(tmp_path, {"x": value}, command=command)


def test_an_unclosed_quote_is_refused(tmp_path):
    with pytest.raises(PolyfidError, match="no closing quotation"):
        printed(tmp_path, {}, command="echo 'a")


@pytest.mark.parametrize(
    "deck",
    [
        "{{ [x / 3] | join(',') }}",
        "{{ (x / 3) | string }}",
        "{{ '' ~ x / 3 }}",
        "{{ '%s' | format(x / 3) }}",
        "{{ '%s' % (-x / -3) }}",
        "{{ '{}'.format(x / 3) }}",
        "{{ ([x / 3] | string)[1:-1] }}",
        "{{ [x / -3] | map('abs') | join }}",
        "{{ [x / 6, x / 6] | sum | trim }}",
        "{{ thirds.all | join }}",
        "{{ (2 / 3) | replace('e', 'e') }}",
        "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ x / 3 }}{% endcall %}",
        "{% filter trim %} {{ x / 3 }} {% endfilter %}",
    ],
)
def test_the_number_format_holds_through_any_filter(tmp_path, deck):
    (tmp_path / "deck").write_text(deck)
    settings = {
        "templates": "deck",
        "command": "cat deck",
        "number_format": ".3e",
        "vars": {"thirds": {"all": [2 / 3]}},
    }
    assert printed(tmp_path, {"x": 2.0}, **settings) == "6.667e-01"


def test_json_keeps_the_digits_of_the_format(tmp_path):
    assert printed(tmp_path, {"x": 2.0}, command="echo {{ [x / 3] | tojson }}", number_format=".2e") == "[0.667]"


def test_a_number_written_as_a_string_is_stored_as_written(tmp_path):
    settings = SimulatorSettings(command="echo {{ '%s' | format(x) }}", number_format=".2f")
    assert Simulator(settings, tmp_path, ["x"]).as_written({"x": 1.2345}) == {"x": 1.23}
