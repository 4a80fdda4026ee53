task: laughs
dataset_path: json
dataset_kwargs: {data_files: {test: lm_eval_tasks/items.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: en
doc_to_target: answer
metric_list: [{metric: exact_match}]
filter_list:
  - {name: whole, filter: [{function: take_first}]}
  - {name: letter, filter: [{function: regex, regex_pattern: "(l)"}, {function: take_first}]}
