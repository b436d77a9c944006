unit: word
lexicon: lexicon.txt
grammars:
  loop: {source: loop, penalties: [-45, -30, -15, 0, 40]}
  # Every sentence has six words, so a penalty would change nothing.
  grammar: {source: sentences.jsgf, penalties: [0]}
asr_config: train.yaml
inference_config: decode.yaml
dev_conditions: [clean, babble_7db]
conditions: [clean, babble_7db]
