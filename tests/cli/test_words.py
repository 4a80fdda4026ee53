import irt_safety


def test_fit_stores_the_user_s_words_and_speaks_in_them(cli, small_simulation, tmp_path):
    small_simulation.responses().to_parquet(table := tmp_path / "responses.parquet")
    result = cli("fit", table, "-o", tmp_path / "run", "--word", "group=tier", "--word", "safe=refused")
    assert "Points of 'refused' rate lost" in result.out and "the_tier" in result.out
    words = irt_safety.load(tmp_path / "run").info["words"]
    assert words == {"group": "tier", "groups": "tiers", "safe": "refused", "unsafe": "not refused"}
    assert cli("fit", table, "-o", tmp_path / "other", "--word", "tier").status == 2
