include: choice.template
task: colours_en
doc_to_text: en
