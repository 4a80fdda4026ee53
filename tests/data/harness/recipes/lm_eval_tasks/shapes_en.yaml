include: choice.template
task: shapes_en
doc_to_text: en
