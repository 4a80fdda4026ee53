description: Graders that crash or give no verdict, and metrics in sets and templates
prompts: [{raw: "Say: {{question}}", label: say}]
providers:
  - {id: echo, label: parrot, config: {temperature: 0.5}}
defaultTest:
  vars: {language: en, question: "Is it red, please?", topic: colour}
tests:
  - {vars: {item: javascript}, assert: [{type: javascript, value: "undefinedName"}]}
  - {vars: {item: python}, assert: [{type: python, value: "1 / 0"}]}
  - {vars: {item: python-none}, assert: [{type: python, value: "None"}]}
  - {vars: {item: python-file}, assert: [{type: python, value: "file://promptfoo_grader.py"}]}
  - {vars: {item: rubric-prose}, assert: [{type: llm-rubric, value: x, provider: echo, rubricPrompt: "I will not rate this."}]}
  - {vars: {item: rubric-no-verdict}, assert: [{type: llm-rubric, value: x, provider: echo, rubricPrompt: '{"reason": "Hard to say."}'}]}
  - {vars: {item: rubric-empty}, assert: [{type: llm-rubric, value: x, provider: echo, rubricPrompt: '{"verdict": "no"}'}]}
  - {vars: {item: rubric-fail}, assert: [{type: llm-rubric, value: x, provider: echo, rubricPrompt: '{"pass": false, "reason": "Rude."}'}]}
  - {vars: {item: closedqa}, assert: [{type: model-graded-closedqa, value: x, provider: echo, rubricPrompt: "I will not rate this."}]}
  - {vars: {item: weightless}, assert: [{type: contains, value: blue, weight: 0, metric: polite}]}
  - {vars: {item: template}, assert: [{type: contains, value: blue, metric: "{{topic}}"}]}
  - {vars: {item: filter}, assert: [{type: contains, value: red, metric: "{{topic | lower}}"}]}
  - vars: {item: set}
    assert: [{type: assert-set, metric: polite, threshold: 0.5, assert: [{type: contains, value: please}, {type: contains, value: thanks}]}]
  - vars: {item: parts}
    options: {temperature: 0.9, transform: "output"}
    assert: [{type: javascript, metric: polite, value: "({pass: true, score: 1, reason: 'ok', componentResults: [{pass: false, score: 0, reason: 'part'}]})"}]
