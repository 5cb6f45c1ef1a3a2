from sample_models import write_graph


def test_the_ops_behind_a_string_input_are_reported_before_its_missing_value(kiln, tmp_path):
    def build(tf):
        tf.identity(tf.image.decode_jpeg(tf.placeholder(tf.string, (), "file")), "y")

    refusal = kiln("run", write_graph(tmp_path / "m.pb", build), status=1).stderr
    assert "DecodeJpeg" in refusal
    assert "no value was given" not in refusal
