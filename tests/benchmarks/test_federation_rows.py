from tests.benchmarks.test_bench import bench


def test_a_small_federation_on_emulated_switches_passes_its_own_checks():
    results = bench("federation-64")
    assert len(results) == 5
    assert all(result["ours"] > 0 and not result["faults"] for result in results)
