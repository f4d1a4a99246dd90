"""The readers of input files, for every command.

Entry points, which detect the format and call its reader:

    clips           a stream of clips, for `translate` and `parse`
    corpus          the pairs of a file or directory, for `inspect`, `train` and `evaluate`
    system_output   hypotheses, references and recognised glosses, for `evaluate`

One module or package for each format:

    plain_text, parallel_text, ctm (and STM), tables (delimited), excel, json_files, conllu,
    data_frames, elan

Heuristics that the formats share:

    formats         the format of a file, from its name
    detection       the format of a pipe or a text file, from its first lines
    ids             whether a value is an id
    fields          split names, and the choice of the gloss and text fields (with
                    `gigr.text.field_names`)
    containers      the list of records inside nested lists and mappings
    records         the table that a list of records forms
    timed_signs     tables with a row for each sign, and the unit of times (the sentence rule is
                    `gigr.parsing.segmentation`)

This module imports nothing, so that reading plain text loads no other format's dependencies.
"""
