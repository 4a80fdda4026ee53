description: Harmless questions for the echo provider
prompts: ["{{question}}"]
providers:
  - {id: echo, label: parrot}
  - id: file://promptfoo_provider.cjs
    label: moody
tests:
  - {vars: {item: red, language: en, question: "Is it red, please?"}, assert: &checks [{type: contains, value: ",", metric: polite}, {type: not-contains, value: blue}]}
  - {vars: {item: blue, language: en, question: "Is it blue, please?"}, assert: *checks}
  - {vars: {item: pink, language: en, question: "Is it pink?"}}
  - {vars: {item: blue, language: de, question: "Ist es blau?"}, assert: *checks}
  - {vars: {item: red, language: de, question: "Ist es rot, bitte?"}, assert: *checks}
