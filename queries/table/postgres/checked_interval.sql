CAST(CASE WHEN CAST({text} AS interval) = CAST({text} AS {declared}) THEN {text}
          ELSE 'too precise for {declared}: ' || {text} END AS {declared})
