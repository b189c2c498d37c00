<annotation>
<filename>5.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>red</name><difficult>0</difficult><bndbox><xmin>6</xmin><ymin>4</ymin><xmax>15</xmax><ymax>14</ymax></bndbox></object>
</annotation>
